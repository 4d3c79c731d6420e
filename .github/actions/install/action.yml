name: Install ray-bisect
description: Puts this checkout's `bisect` on the path.
runs:
  using: composite
  steps:
    - uses: astral-sh/setup-uv@v10.0.1
      with:
        enable-cache: false
    - name: Install
      shell: bash
      run: uv tool install --quiet .
