"""`python -m hcgpy` is the `hcgpy` command."""

from hcgpy.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
