"""The commands of `ontoref-hook`. Each is one module or package here, and `main` lists them."""
