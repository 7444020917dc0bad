//! Rules on execution profiles and secrets.

use crate::diagnostic::rule::rules;

rules! {
    /// `--environment` names no document that can be read, or the document is not plain YAML.
    INVALID_ENVIRONMENT = "invalid-environment", Error, fixed, "the environment cannot be used" {}

    /// The environment has no profile of this name, or the step names none and the environment has
    /// no `default`. A run without `--environment` has only the profile `default`.
    UNKNOWN_PROFILE = "unknown-profile", Error, fixed, "a step's profile is not in the environment" {}

    /// The environment has no secret of this name. A run without `--environment` has none at all.
    UNKNOWN_SECRET = "unknown-secret", Error, fixed, "a secret is not in the environment" {}

    /// The secret's `allow` leaves out this scope, or a model step on `local` asks for a secret,
    /// which only one in a container can get.
    FORBIDDEN_SECRET = "forbidden-secret", Error, fixed, "a secret may not go where it is asked for" {}

    /// Without `--environment`, a name is looked for in every document that the flag could name:
    /// those in `.conductor/environments`, from the workflow's folder up to the git root, and those
    /// in `environments` under `CONDUCTOR_HOME`.
    NOT_IN_ANY_ENVIRONMENT = "not-in-any-environment", Warning, allowable, "no environment has a profile or a secret" {
        bad: "\
agents:
  - name: build
    type: script
    command: make
    execution: {profile: claen}
# file: .conductor/environments/ci.yaml
profiles:
  clean: {backend: local, inherit_control_environment: false}
",
        good: "\
agents:
  - name: build
    type: script
    command: make
    execution: {profile: clean}
# file: .conductor/environments/ci.yaml
profiles:
  clean: {backend: local, inherit_control_environment: false}
",
    }
}
