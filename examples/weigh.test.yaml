version: 1
inputs: {problem: The job is slow, option: Add an index}
cases:
  - name: both sides reach the result
    steps:
      advocate:
        output: {benefit: It is one line}
      sceptic:
        output: {drawback: Writes slow down, risk: low}
    expect:
      path: [debate]
      output: {option: Add an index, benefit: It is one line, drawback: Writes slow down, risk: low}

  - name: one side alone is not enough
    steps:
      sceptic: {fail: the API is overloaded}
    expect:
      failure: overloaded
