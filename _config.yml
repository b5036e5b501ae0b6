# Settings for Jupyter Book 1. `survmark book` runs the chapters first and then builds with these.
title: survmark
author: The survmark developers
copyright: "2027"
exclude_patterns: [".*", _build, book/generated]

execute:
  execute_notebooks: "off"

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]
  myst_dmath_double_inline: true

bibtex_bibfiles: [book/generated/references.bib]

html:
  home_page_in_navbar: true
  favicon: book/_static/favicon.svg

sphinx:
  recursive_update: true
  config:
    # Listed in full to leave out Thebe, which is not used and puts a script error on every page.
    extensions:
      - jupyter_book
      - myst_nb
      - sphinx.ext.autodoc
      - sphinx.ext.napoleon
      - sphinx-mathjax-offline
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_design
      - sphinx_external_toc
      - sphinx_togglebutton
      - sphinxcontrib.bibtex
      - survmark.publish.book.glossary
    language: en_GB
    include_patterns: ["book/**"]
    html_title: survmark
    html_context: {default_mode: auto}
    html_static_path: [book/_static, src/survmark/publish/static]
    html_js_files: [fit-maths.js]
    html_css_files: [outputs.css, book.css]
    html_copy_source: false
    html_theme_options:
      navbar_persistent: []
      use_download_button: false
      use_fullscreen_button: false
    myst_heading_anchors: 3
    nb_render_markdown_format: myst
    nb_merge_streams: true
    bibtex_default_style: plain
    autodoc_default_options: {members: true, exclude-members: "model_config, model_post_init"}
    autodoc_member_order: bysource
    autodoc_typehints: none
    python_use_unqualified_type_names: true
    napoleon_use_ivar: true
    toc_object_entries_show_parents: hide
    # Other libraries' types have no page here to link to.
    nitpick_ignore_regex: [["py:.*", ".*"]]
