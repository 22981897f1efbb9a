# An emulator of Google Cloud Storage that honours write conditions.
github.com/fsouza/fake-gcs-server@v1.56.1
