version: 1
cases:
  - name: a short text stays as it is
    inputs: {text: Hello there}
    expect:
      path: [measure]
      output: {words: 2, text: Hello there}

  - name: a long text is shortened
    inputs: {text: One two three four five six}
    # A test asks no model and starts no script. Say what such steps give:
    #   steps:
    #     shorten: {reply: One two three four five...}
    expect:
      path: [measure, shorten]
      output: {text: One two three four five...}
