version: 1
cases:
  - name: marked lines are listed, and a file that cannot be read is passed over
    steps:
      search:
        output: {content: "locked.md\nplan.md"}
      read:
        - {is_error: true, text: permission denied}
        - output: {content: "# Plan\n  TODO write it\n"}
    expect:
      path: [search, matches, read_all]
      sent: {read: "path: plan.md"}
      output:
        files_read: 1
        found: [{file: plan.md, line: 2, text: TODO write it}]

  - name: no file matches
    steps:
      search:
        output: {content: No matches found}
    expect:
      output: {files_read: 0, found: []}

  - name: a failed search ends the run
    steps:
      search: {is_error: true, text: access denied}
    expect:
      path: [search, give_up]
      failure: access denied
