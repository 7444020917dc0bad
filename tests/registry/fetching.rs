//! The git fetcher and its cache.

use std::fs;

use crate::shelf::{Shelf, cache, contents};
use crate::{INDEX, NOTHING, caller, findings, greeter, said};

#[test]
#[ignore = "needs git"]
fn a_ref_is_a_tag_a_branch_or_a_commit() {
    let (project, shelf) = Shelf::with_caller("greet@team");
    let first = shelf.greet("first");
    shelf.greet("tagged");
    shelf.git(&["tag", "--annotate", "--message=One", "v1"]);
    shelf.greet("branched");
    shelf.git(&["branch", "feature/x"]);
    shelf.git(&["branch", "old/v1"]);
    shelf.greet("newest");
    for (reference, expected) in [
        ("greet@team", "newest"),
        ("greet#latest", "newest"),
        ("greet#v1", "tagged"),
        ("greet@team#feature/x", "branched"),
        (&format!("greet@team#{}", &first[..8]), "first"),
        (&format!("greet@team#{first}"), "first"),
    ] {
        project.write("workflow.yaml", caller(reference));
        assert_eq!(said(&project), format!("{expected} Ada"), "{reference}");
        assert_eq!(findings(&project), NOTHING, "{reference}");
    }
    project.run(&["run", "greet@team#v9"]).exits(1).says("no tag, branch or commit `v9`");
}

#[test]
#[ignore = "needs git"]
fn check_knows_only_what_is_cached() {
    let (project, _shelf) = Shelf::with_caller("greet@team");
    project.write("workflow.yaml", caller("greet@team").replace("output.said", "output.sayd"));
    project.run(&["check", "workflow.yaml"]).exits(0).says("conductor fetch workflow.yaml");
    project.run(&["check", "greet@team"]).exits(1).says("has not been fetched");
    project.run(&["compile", "workflow.yaml"]).exits(1).says("error[not-fetched]");
    assert!(!cache(&project).exists());

    project.run(&["fetch", "workflow.yaml"]).exits(0).says("has errors");
    assert_eq!(findings(&project), ["error unknown-field"]);
}

#[test]
#[ignore = "needs git"]
fn a_run_follows_its_branch_and_falls_back_when_the_remote_is_away() {
    let (project, shelf) = Shelf::with_caller("greet@team");
    assert_eq!(said(&project), "hello Ada");
    shelf.greet("hi");
    assert_eq!(said(&project), "hi Ada");
    shelf.go_offline();
    project.run(&["run", "workflow.yaml"]).exits(0).says("cannot reach").says("hi Ada");
    fs::remove_dir_all(cache(&project)).unwrap();
    project
        .run(&["run", "workflow.yaml"])
        .exits(1)
        .says("error[fetch-failed]")
        .says("workflow.yaml:3");
}

#[test]
#[ignore = "needs git"]
fn a_branch_that_was_deleted_does_not_fall_back() {
    let (project, shelf) = Shelf::with_caller("greet@team#next");
    shelf.git(&["branch", "next"]);
    assert_eq!(said(&project), "hello Ada");
    shelf.git(&["branch", "--delete", "next"]);
    project.run(&["run", "workflow.yaml"]).exits(1).says("no tag, branch or commit `next`");
}

#[test]
#[ignore = "needs git"]
fn a_failed_fetch_leaves_the_cache_and_the_lock_whole() {
    let (project, shelf) = Shelf::with_caller("greet@team");
    project.run(&["fetch", "workflow.yaml"]).exits(0);
    let state = || (contents(&cache(&project)), project.read("workflow.lock.json"));
    let before = state();

    shelf.greet("hi");
    let blob = shelf.git(&["rev-parse", "HEAD:flows/greet.yaml"]);
    fs::remove_file(shelf.path.join(".git/objects").join(&blob[..2]).join(&blob[2..])).unwrap();
    project.run(&["fetch", "workflow.yaml", "--update"]).exits(1).says("cannot fetch");
    assert_eq!(state(), before);
    assert_eq!(said(&project), "hello Ada");
}

#[test]
#[ignore = "needs git"]
fn a_server_that_gives_no_single_commit_is_fetched_whole() {
    let (project, shelf) = Shelf::with_caller("greet@team");
    let old = shelf.greet("old");
    shelf.greet("new");
    project.write("workflow.yaml", caller(&format!("greet@team#{old}")));
    fs::write(project.home().join(".gitconfig"), "[protocol]\nversion = 0\n").unwrap();
    assert_eq!(said(&project), "old Ada");
}

#[test]
#[ignore = "needs git"]
fn owner_and_repo_need_no_set_up() {
    let (project, shelf) = Shelf::with_caller("greet@acme/flows");
    let settings =
        format!("[url \"{}\"]\ninsteadOf = https://github.com/acme/flows.git\n", shelf.url());
    fs::write(project.home().join(".gitconfig"), settings).unwrap();
    let run = project.call(&["run", "workflow.yaml"]).env("GIT_ALLOW_PROTOCOL", "file").run();
    assert_eq!(run.exits(0).json()["said"], "hello Ada");
}

#[test]
#[ignore = "needs git"]
fn what_is_fetched_may_name_more() {
    let (project, shelf) = Shelf::with_caller("outer@more");
    let more = Shelf::new(&project, "more");
    more.write("index.yaml", "workflows: {outer: {path: a/outer.yaml}}");
    let takes_a_name = |text: String| text.replace("call}", "call, input: {name: {type: string}}}");
    more.write("a/outer.yaml", &takes_a_name(caller("../b/middle.yaml")));
    more.write("b/middle.yaml", &takes_a_name(caller("greet@team")));
    let commits = [shelf.commit(), more.commit()];
    project.run(&["registry", "add", "more", &more.url()]).exits(0);
    let listed = project.run(&["fetch", "workflow.yaml"]).exits(0).stdout;
    assert_eq!(listed, format!("greet@team  {}\nouter@more  {}\n", commits[0], commits[1]));
    assert_eq!(said(&project), "hello Ada");
}

#[cfg(unix)]
#[test]
#[ignore = "needs git"]
fn a_fetched_file_reaches_its_whole_tree_and_nothing_else() {
    let (project, shelf) = Shelf::with_caller("greet@team");
    project.write("private.txt", "private words");
    let private = project.path("private.txt");
    std::os::unix::fs::symlink(&private, shelf.path.join("link.txt")).unwrap();
    shelf.write("texts/own.txt", "own words");
    let run = |path: &str| {
        let value = "'x {{ workflow.input.name }}'";
        shelf.write("flows/greet.yaml", &greeter("x").replace(value, &format!("!file '{path}'")));
        shelf.commit();
        project.run(&["run", "workflow.yaml"])
    };
    run("../texts/own.txt").exits(0).says("own words");
    for (path, message) in [
        ("../link.txt", "there is no file"),
        ("../../../../../registries.toml", "outside the repository"),
        ("../../nothing.txt", "outside the repository"),
        (private.to_str().unwrap(), "outside the repository"),
    ] {
        let outcome = run(path).exits(1).says(message);
        assert!(!format!("{outcome:?}").contains("private words"));
    }
    project.write("outside.yaml", greeter("outside"));
    shelf.write("flows/greet.yaml", &caller(project.path("outside.yaml").to_str().unwrap()));
    shelf.commit();
    project.run(&["run", "greet@team"]).exits(1).says("outside the repository");
}

#[test]
#[ignore = "needs git"]
fn fixes_leave_the_cache_alone() {
    let (project, shelf) = Shelf::with_caller("greet@team");
    let misspelt = greeter("hi").replace("entry_point", "entry_pont");
    for broken in
        [misspelt, greeter("hi").replace("say.output", "workflow.input.name ~ say.outputs")]
    {
        shelf.write("flows/greet.yaml", &broken);
        shelf.commit();
        project.run(&["fetch", "workflow.yaml", "--update"]).exits(0);
        let before = contents(&cache(&project));
        project.run(&["check", "workflow.yaml", "--fix", "--unsafe"]).exits(1).says("fixed 0");
        assert_eq!(contents(&cache(&project)), before);
    }
}

#[test]
#[ignore = "needs git"]
fn a_baseline_knows_a_fetched_finding_under_any_home() {
    let (project, shelf) = Shelf::with_caller("greet@team");
    shelf.write(
        "flows/greet.yaml",
        &greeter("hi").replace("  entry_point", "  hooks: {}\n  entry_point"),
    );
    shelf.commit();
    project.run(&["fetch", "workflow.yaml"]).exits(0);
    project.run(&["check", "--strict"]).exits(1);
    project.run(&["check", "--update-baseline"]).exits(0);
    assert!(project.read("conductor-baseline.json").contains("$CONDUCTOR_HOME/cache/git/"));
    project.run(&["check", "--strict"]).exits(0);
}

#[test]
#[ignore = "needs git"]
fn a_fetch_in_a_git_hook_leaves_that_repository_alone() {
    let (project, _shelf) = Shelf::with_caller("greet@team");
    let own = Shelf::new(&project, "own");
    own.write("index.yaml", INDEX);
    own.commit();
    let (before, git) = (contents(&own.path), own.path.join(".git"));
    let call = project.call(&["fetch", "workflow.yaml"]).env("GIT_DIR", &git);
    call.env("GIT_WORK_TREE", &own.path)
        .env("GIT_OBJECT_DIRECTORY", git.join("objects"))
        .run()
        .exits(0);
    assert_eq!(contents(&own.path), before);
}

#[test]
#[ignore = "needs git"]
fn runs_may_fetch_at_the_same_time() {
    let (project, _shelf) = Shelf::with_caller("greet@team");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(said(&project), "hello Ada"));
        }
    });
}

#[test]
fn a_missing_git_is_named() {
    let project = crate::support::Project::new(&caller("greet@team"));
    project.run(&["registry", "add", "team", "file:///nowhere"]).exits(0);
    project
        .call(&["run", "workflow.yaml"])
        .env("PATH", project.tmp())
        .run()
        .exits(1)
        .says("`git` is not installed");
}

/// Serves a repository's files over git's plain HTTP protocol, to a client with this `Authorization`.
#[cfg(unix)]
fn serve(folder: std::path::PathBuf, authorization: &'static str) -> std::net::SocketAddr {
    use std::io::{BufRead, BufReader, Write};

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let Some(path) = head.first().and_then(|line| line.split([' ', '?']).nth(1)) else {
                continue;
            };
            let (status, body) = match fs::read(folder.join(&path[1..])) {
                _ if !head.iter().any(|line| line.ends_with(authorization)) => {
                    ("401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"git\"", Vec::new())
                }
                Ok(body) => ("200 OK", body),
                Err(_) => ("404 Not Found", Vec::new()),
            };
            let head = format!(
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                body.len()
            );
            let _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    address
}

#[cfg(unix)]
#[test]
#[ignore = "needs git"]
fn credentials_reach_the_server_and_no_command_line_lock_or_message() {
    for (credentials, authorization) in [
        ("me:hunter2%40", "Basic bWU6aHVudGVyMkA="),
        ("hunter2hunter2hunter2", "Basic aHVudGVyMmh1bnRlcjJodW50ZXIyOg=="),
    ] {
        let (project, shelf) = Shelf::with_caller("greet@private");
        shelf.git(&["update-server-info"]);
        let address = serve(shelf.path.join(".git"), authorization);
        project
            .run(&["registry", "add", "private", &format!("http://{credentials}@{address}/")])
            .exits(0);
        let trace = project.tmp().join("trace");
        let fetched =
            project.call(&["fetch", "workflow.yaml"]).env("GIT_TRACE", &trace).run().exits(0);
        let plan = project.run(&["compile", "workflow.yaml"]).exits(0);
        let (commands, lock) =
            (fs::read_to_string(trace).unwrap(), project.read("workflow.lock.json"));
        assert!(commands.contains("remote-http"));
        assert!(!format!("{fetched:?}{plan:?}{commands}{lock}").contains("hunter2"));
    }
}
