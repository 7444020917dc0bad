version: 1
cases:
  - name: retries a push that fails once
    steps:
      push: [{exit_code: 1}, {}]
    expect:
      path: [push, push]
      output: {pushed: true}

  - name: rebases when the remote has moved
    steps:
      push:
        - {kind: git.rejected, fail: main has moved, details: {by: 3}}
        - {}
    expect:
      path: [push, rebase, push]
      output: {pushed: true, note: rebased over 3 commits}

  - name: gives up when the retries are spent
    steps:
      push: {kind: step.timeout, fail: no answer}
    expect:
      path: [push, push, push, give_up]
      failure: "step.timeout: no answer"
