// MathJax cannot break a formula, so one that is wider than the column is set smaller.
function fitMaths() {
  for (const formula of document.querySelectorAll("div.math")) {
    formula.style.fontSize = "";
    if (formula.scrollWidth > formula.clientWidth && formula.clientWidth) {
      formula.style.fontSize = `${(97 * formula.clientWidth) / formula.scrollWidth}%`;
    }
  }
}

addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  await document.fonts.ready;
  fitMaths();
});
for (const change of ["resize", "beforeprint", "toggle"]) addEventListener(change, fitMaths, true);
