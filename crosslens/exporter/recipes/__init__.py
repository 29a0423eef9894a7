"""The recipes that `train` offers, one to a module. Each states the data and extras it needs, and what it fits.

To add one, write a module that defines a `Recipe`, and list it here. `--recipe` in `cli/training.py` repeats the
names, so that help and completion needn't import NumPy, and a test holds the two lists together.
"""

from crosslens.exporter.recipes.artm import ARTM
from crosslens.exporter.recipes.auto import AUTO
from crosslens.exporter.recipes.cca import CCA
from crosslens.exporter.recipes.cmscr import CMSCR
from crosslens.exporter.recipes.dcca import DCCA
from crosslens.exporter.recipes.stacking import STACKING

RECIPES = {recipe.name: recipe for recipe in (AUTO, ARTM, CMSCR, STACKING, CCA, DCCA)}
