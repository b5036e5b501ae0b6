"""Steps, the Strategy that owns them, the fitted Model and model.json."""
