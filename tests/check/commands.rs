use crate::support::Project;

#[test]
fn every_help_has_an_example() {
    let project = Project::empty();
    let mut pending = vec![Vec::<String>::new()];
    while let Some(command) = pending.pop() {
        let args: Vec<&str> = command.iter().map(String::as_str).chain(["--help"]).collect();
        let help = project.run(&args).exits(0).stdout;
        let examples = help.split_once("\nExample").unwrap_or_default().1;
        assert!(
            examples.contains(&format!("conductor {}", command.join(" "))),
            "no example in {args:?}"
        );

        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = (listed.take_while(|line| !line.is_empty()))
            .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
            .filter(|name| !["", "help"].contains(name));
        pending.extend(names.map(|name| [&command[..], &[name.to_owned()]].concat()));
    }
}

#[test]
fn the_version_has_two_flags() {
    for flag in ["--version", "-v"] {
        Project::empty().run(&[flag]).exits(0).says(env!("CARGO_PKG_VERSION"));
    }
}

#[test]
fn a_version_flag_beside_a_command_is_a_usage_error() {
    for flag in ["-V", "-v", "--version"] {
        let outcome = Project::empty().run(&[flag, "run", "w.yaml"]).exits(2);
        assert_eq!(outcome.says("leave the flag out").stdout, "");
    }
}

#[test]
fn explain_lists_the_rules_and_shows_one() {
    let project = Project::empty();
    project.run(&["explain"]).exits(0).says("unsupported-transport");
    project.run(&["explain", "unsupported-transport"]).exits(0).says("type: http").says("Good:");
    project.run(&["explain", "unsuported-transport"]).exits(2).says("did you mean");
}

#[test]
fn show_gives_members_no_next_step_and_takes_a_name_of_any_length() {
    let name = "n".repeat(70_000);
    let project = Project::new(&format!(
        "workflow: {{name: sample, entry_point: both, input: {{? {name} : {{type: string}}}}}}
agents: [{{name: a, prompt: One.}}, {{name: b, prompt: Two.}}]
parallel: [{{name: both, agents: [a, b]}}]"
    ));
    let shown = project.run(&["show", "workflow.yaml"]).exits(0).stdout;
    assert!(shown.contains(&format!("{name}  string, required")));
    assert_eq!(shown.matches("next      $end").count(), 1);
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        Project::empty().run(&["completions", shell]).exits(0).says("stdin-filename");
    }
}

#[test]
fn a_closed_stdout_is_not_a_failure() {
    let project = Project::new(&crate::workflow("temperature: 0.5", ""));
    for args in [&["check", "."][..], &["explain"], &["schema"], &["completions", "bash"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut call = project.call(args);
        call.command.stdout(writer.try_clone().unwrap()).stderr(writer);
        call.run().exits(0);
    }
}
