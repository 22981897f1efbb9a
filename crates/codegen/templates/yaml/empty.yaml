{{import}}
config:
  name:
    type: string
    default: world

outputs:
  greeting: hello, ${name}
