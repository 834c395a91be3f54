"""The named systems, as `spkbench search` chose them on the background speakers of LibriSpeech.

`cap` lowers a rank to what a smaller corpus allows.
"""

BEST_PARTS = tuple(f"ubm:128,cepstra={cepstra}+nap:30,cap+lnorm+svm+zt" for cepstra in (24, 13))

NAMED_SYSTEMS = {
    "best": f"fuse({'|'.join(BEST_PARTS)})",
    "compact": "ubm:64,cepstra=24+nap:10,cap+pca:256,whole,whiten=0.5,cap+lnorm+svm+s+calibrate",
}
