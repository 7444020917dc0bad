# A changed prompt or sub-workflow can break a workflow that did not change, so every hook takes
# the whole repository rather than the files in the commit.
- id: conductor-check
  name: conductor check
  description: Find the mistakes in Conductor workflows.
  entry: conductor check .
  language: rust
  pass_filenames: false
  always_run: true

- id: conductor-check-system
  name: conductor check
  description: The same, with the conductor on your PATH instead of one built from source.
  entry: conductor check .
  language: system
  pass_filenames: false
  always_run: true

- id: conductor-test
  name: conductor test
  description: Try Conductor workflows on the scripted results in their test files.
  entry: conductor test --quiet
  language: rust
  pass_filenames: false
  always_run: true

- id: conductor-test-system
  name: conductor test
  description: The same, with the conductor on your PATH instead of one built from source.
  entry: conductor test --quiet
  language: system
  pass_filenames: false
  always_run: true
