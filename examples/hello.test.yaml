version: 1
cases:
  - name: greets the world by default
    expect:
      path: [tidy, greet]
      output: {greeting: "Good day, World!"}

  - name: knows the evening
    inputs: {name: " ada ", hour: 20}
    expect:
      output: {greeting: "Good evening, Ada!"}

  - name: refuses an hour that does not exist
    inputs: {hour: 25}
    expect:
      path: [tidy, refuse]
      failure: There is no hour 25
