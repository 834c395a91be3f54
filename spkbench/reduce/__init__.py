"""Vectors to shorter vectors: one blockwise stage, and a scikit-learn transformer for each method."""

from spkbench.reduce.blockwise import Blockwise
from spkbench.reduce.centring import Centre, Supervectors
from spkbench.reduce.codes import Bytes
from spkbench.reduce.gib import GIB
from spkbench.reduce.graph import NeighbourGraph
from spkbench.reduce.isomap import Isomap
from spkbench.reduce.ivector import IVectors
from spkbench.reduce.laplacian import LaplacianEigenmaps
from spkbench.reduce.lda import LDA
from spkbench.reduce.nuisance import NAP, WCCN, LengthNorm
from spkbench.reduce.pca import PCA, RandomProjection
