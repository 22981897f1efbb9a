name: hello-python
description: The hello example in Python, on the published SDKs.
runtime:
  name: python
  options:
    virtualenv: venv
