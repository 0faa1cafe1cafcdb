# Records every page and event in files under --data. `recod build --journal` and
# `recod eval --journal` read them, so the site needs no log of its own.
journal: {keep: 7d}
