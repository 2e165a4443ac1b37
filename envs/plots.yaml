# Written by `make lock`, from the plots group in pyproject.toml.
# conda-forge lacks Ocean and lags on Qiskit, so the packages come from pip, at the lock's versions.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - colorama==0.4.6 ; sys_platform == 'win32'
      - contourpy==1.3.3
      - cycler==0.12.1
      - fonttools==4.69.1
      - jinja2==3.1.6
      - kiwisolver==1.5.1
      - lazy-loader==0.6
      - markupsafe==3.0.4
      - matplotlib==3.11.2
      - numpy==2.4.6
      - packaging==25.0
      - pandas==3.1.2
      - pillow==13.0.0
      - pyarrow==27.0.0
      - pyparsing==3.3.4
      - python-dateutil==2.9.0.post0
      - scipy==1.17.1 ; python_full_version < '3.12'
      - scipy==1.18.1 ; python_full_version >= '3.12'
      - six==1.17.0
      - tqdm==4.70.2
      - tzdata==2026.6 ; sys_platform == 'emscripten' or sys_platform == 'win32'
