# Records every page and event in files under --data. `recod build --journal`,
# `recod eval --journal` and `recod experiment` read them, so the site needs no log
# of its own.
journal: {keep: 7d}
