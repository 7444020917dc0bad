use std::fs;

use crate::support::Project;

const BROKEN: &str = "\
# Sorts tickets. ✓
workflow:
  name: sample
  entry_point: ask
  runtime:
    mcp_servers:
      tracker: { command: tracker-server }   # ours

agents:
  - name: ask
    tools:   [ trakcer__list, \"tracker__close\" ]
    promt: Hello.
    routes: [{to: reveiw}]
  - name: review
    prompt: Review.";

fn fixed() -> String {
    BROKEN.replace("trakcer", "tracker").replace("reveiw", "review").replace("promt", "prompt")
}

#[test]
fn fixing_keeps_encoding_and_line_ends() {
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        let project = Project::empty().file("w.yaml", encode(BROKEN));
        project.run(&["check", "w.yaml", "--fix"]).exits(0).says("fixed 3 findings");
        assert_eq!(fs::read(project.path("w.yaml")).unwrap(), encode(&fixed()));
        assert_eq!(fs::read_dir(project.dir()).unwrap().count(), 1);
    }
}

#[test]
fn a_diff_changes_nothing() {
    let project = Project::new(BROKEN);
    let shown = project.run(&["check", "workflow.yaml", "--diff"]).exits(1);
    shown.says("--- a/workflow.yaml\n+++ b/workflow.yaml\n").says("+    routes: [{to: review}]\n");
    assert_eq!(project.read("workflow.yaml"), BROKEN);
    assert_eq!(Project::new(&fixed()).run(&["check", ".", "--diff"]).exits(0).stdout, "");
}

#[test]
fn a_guess_is_shown_but_not_applied() {
    let unsure = fixed().replace("tracker__list", "trucks__list").replace("tracker:", "truck1:");
    let project = Project::new(&unsure);
    project
        .run(&["check", "workflow.yaml", "--fix"])
        .says("did you mean `truck1`?")
        .says("fixed 0");
    assert_eq!(project.read("workflow.yaml"), unsure);
}

#[test]
fn shared_text_is_left_alone_if_one_of_its_uses_is_right() {
    let using = |server: &str| {
        crate::workflow(
            &format!("mcp_servers: {{{server}: {{command: s}}}}"),
            "tools: !file tools.yaml ",
        )
    };
    let project = Project::empty()
        .file("a.yaml", using("ticket"))
        .file("b.yaml", using("tickets"))
        .file("tools.yaml", "[ticket__list]\n");
    project.run(&["check", ".", "--fix"]).says("did you mean `tickets`?").says("fixed 0");
    assert_eq!(project.read("tools.yaml"), "[ticket__list]\n");
}

#[test]
fn standard_input_is_fixed_onto_standard_output() {
    let project = Project::new("on disk");
    let call = project.call(&["check", "--fix", "--stdin-filename", "workflow.yaml"]);
    assert_eq!(call.stdin(BROKEN).run().exits(0).stdout, fixed());
    assert_eq!(project.read("workflow.yaml"), "on disk");
}

#[cfg(unix)]
#[test]
fn links_and_permissions_stay() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let project = Project::empty().file("real/w.yaml", BROKEN);
    let (link, real) = (project.path("link.yaml"), project.path("real/w.yaml"));
    symlink(&real, &link).unwrap();

    fs::set_permissions(&real, PermissionsExt::from_mode(0o440)).unwrap();
    project.run(&["check", "link.yaml", "--fix"]).exits(1).says("read-only");

    fs::set_permissions(&real, PermissionsExt::from_mode(0o750)).unwrap();
    project.run(&["check", "link.yaml", "--fix"]).exits(0);
    assert!(link.is_symlink());
    assert_eq!(project.read("real/w.yaml"), fixed());
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o750);
}
