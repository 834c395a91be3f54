# conda env create -f environment.yml && conda activate spkbench
name: spkbench
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - anywidget>=0.9
  - av>=14
  - click>=8.2
  - filelock>=3.16
  - huggingface_hub>=1.0
  - ipykernel>=6.29
  - ipywidgets>=8.1
  - jinja2>=3.1.6
  - jupyterlab>=4.3
  - latex2mathml>=3.77
  - nbconvert>=7.16.5
  - numba>=0.61
  - numpy>=2.2
  - onnxruntime>=1.29
  - openpyxl>=3.1
  - pandas>=2.2
  - papermill>=2.6
  - pillow>=10.1
  - platformdirs>=4.2
  - plotly>=6.1.1
  - praatio>=6.2
  - psutil>=6
  - pysoundfile>=0.13
  - python-kaleido>=1.3
  - scikit-learn>=1.6
  - scipy>=1.14
  - soxr-python>=0.5
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - webencodings>=0.5.1
  - pip
  - pip:
      - --editable .
