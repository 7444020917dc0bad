use super::*;

#[test]
fn what_it_writes_checks_runs_and_passes_its_test() {
    for (args, file) in [
        (&["init"][..], "workflow.yaml"),
        (&["init", "new/v1.2 #${a}"], "new/v1.2 #${a}.yaml"),
        (&["init", "flow.yml"], "flow.yml"),
        (&["init", "."], "workflow.yaml"),
    ] {
        let project = Project::empty();
        project.run(args).exits(0);
        project.run(&["check", "--strict", file]).exits(0);
        project.run(&["test", "--strict"]).exits(0).says("2 cases passed");
        assert_eq!(project.run(&["run", file]).exits(0).json()["words"], 12);
    }
}

#[test]
fn it_overwrites_neither_file() {
    for taken in ["flow.yaml", "flow.test.yaml"] {
        let project = Project::empty().file(taken, "mine");
        project.run(&["init", "flow"]).exits(1).says("exists already");
        assert_eq!(project.read(taken), "mine");
        assert_eq!(fs::read_dir(project.dir()).unwrap().count(), 1);
    }
}
