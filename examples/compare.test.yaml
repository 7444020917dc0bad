version: 1
inputs: {problem: The job is slow}
steps:
  brainstorm:
    output: {options: [Add an index, Rewrite it]}

cases:
  - name: every option is weighed
    steps:
      # One entry for each item of the loop. Steps that are left out answer from their schemas.
      weigh:
        - steps:
            sceptic:
              output: {drawback: Writes slow down, risk: low}
        - steps:
            sceptic:
              output: {drawback: It takes a year, risk: high}
      recommend:
        output: {choice: Add an index, reason: It is cheap.}
    expect:
      path: [brainstorm, weigh_each, recommend]
      sent: {recommend: "Against: It takes a year (a high risk)"}
      output: {choice: Add an index, weighed: 2}

  - name: an option that fails is left out
    steps:
      weigh:
        - steps:
            advocate: {fail: the API is overloaded}
        - {}
    expect:
      sent: {recommend: "## Rewrite it"}
      output: {weighed: 1}

  - name: with no options nothing is weighed
    steps:
      brainstorm:
        output: {options: []}
    expect:
      path: [brainstorm, no_options]
      output: {choice: null}
