//! Rules on what lies around a workflow: settings, `allow` comments, skills and plans.

use crate::diagnostic::rule::rules;

rules! {
    /// An `allow` comment that covers no finding is left over, or on the wrong line. Kept, it would
    /// hide the next real mistake there.
    UNUSED_ALLOW = "unused-allow", Warning, allowable, "an `allow` comment covers no finding" {
        bad: "\
agents:
  - name: greet  # conductor: allow[literal-secret] only a sample
    prompt: Say hello.
",
        good: "\
agents:
  - name: greet
    prompt: Say hello.
",
    }

    /// The form is `conductor: allow[RULE, RULE] reason`, in a YAML comment or a Jinja comment.
    /// Errors about what a provider can do cannot be allowed, nor can those that leave nothing to run.
    INVALID_ALLOW = "invalid-allow", Warning, allowable, "an `allow` comment names no rule that can be allowed" {
        bad: "\
agents:
  - name: greet  # conductor: allow everything
    prompt: Say hello.
",
        good: "\
agents:
  - name: greet
    prompt: Say hello.
",
    }

    /// `conductor.toml` takes `version`, `exclude`, `[[policy]]` tables and a `[rules]` table, in
    /// which each rule is `"off"`, `"warning"` or `"error"`. The nearest one at or above a
    /// workflow's folder applies. A file given with `--policy` is held to the same form.
    INVALID_CONFIG = "invalid-config", Error, fixed, "`conductor.toml` is not valid" {
        bad: "\
agents:
  - name: greet
    prompt: Say hello.
# file: conductor.toml
[rules]
literal-secrets = \"error\"
",
        good: "\
agents:
  - name: greet
    prompt: Say hello.
# file: conductor.toml
[rules]
literal-secret = \"error\"
",
    }

    /// A skill is a folder with a `SKILL.md` whose front matter gives `name` and `description`.
    /// An entry of `skills` names one such folder, or a folder of them, from the workflow's file.
    /// A skill is known by its folder's name, so two of one name cannot be used together.
    INVALID_SKILL = "invalid-skill", Error, fixed, "a listed skill cannot be loaded" {
        bad: "\
agents:
  - name: review
    skills: [./skills/style]
    prompt: Review the change.
# file: skills/style/SKILL.md
Prefer short sentences.
",
        good: "\
agents:
  - name: review
    skills: [./skills/style]
    prompt: Review the change.
# file: skills/style/SKILL.md
---
name: style
description: How we write.
---
Prefer short sentences.
",
    }

    /// The step runs, but without something that looks like one of its skills: a folder with no
    /// `SKILL.md` among other skills, or a discovered skill that is broken or hidden by another of
    /// the same name. It is also reported when discovery finds nothing in the project.
    SKIPPED_SKILL = "skipped-skill", Warning, allowable, "something that looks like a skill is left out" {
        bad: "\
agents:
  - name: review
    skills: [./skills]
    prompt: Review the change.
# file: skills/style/SKILL.md
---
name: style
description: How we write.
---
# file: skills/tone/README.md
Be kind.
",
        good: "\
agents:
  - name: review
    skills: [./skills/style]
    prompt: Review the change.
# file: skills/style/SKILL.md
---
name: style
description: How we write.
---
",
    }

    /// `claude`, `openai` and `hermes` get the whole text of every skill in each request. This one
    /// has more than `skill_injection.warn_bytes`, which is 64 KiB unless the workflow sets it.
    LARGE_SKILLS = "large-skills", Warning, allowable, "skills add much text to each request" {}

    /// The text of the skills is longer than `skill_injection.max_bytes`, which is 160 KiB unless
    /// the workflow sets it. List fewer skills, or raise the limit.
    OVERSIZED_SKILLS = "oversized-skills", Error, fixed, "skills pass the limit on their size" {}

    /// A plan is written by `conductor compile` and is not meant to be edited. This one is damaged,
    /// or is in a version of the format that this conductor does not read.
    INVALID_PLAN = "invalid-plan", Error, fixed, "a plan cannot be read" {}

    /// At most 1,000 findings are reported for one workflow and the files that it uses, errors
    /// before warnings.
    TOO_MANY_FINDINGS = "too-many-findings", Warning, fixed, "further findings are left out" {}
}
