"""Entity linking against a KB. `linker` is the public API, and `pipeline` lists the steps from a text to its links."""
