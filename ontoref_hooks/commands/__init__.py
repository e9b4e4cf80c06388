"""The commands of `ontoref-hook`. Each is one module or package here, `main` lists them, and `shared` serves them."""
