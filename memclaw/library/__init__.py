"""An open store, and what people do with it: find, browse, edit, forget, publish, tune."""
