name: hello
runtime: yaml
description: Adopts a pet and writes it a greeting card. Needs no cloud and no download.

config:
  greeting:
    type: string
    default: Hello

resources:
  # Drawn once, and then kept in the state.
  pet:
    type: random:RandomPet

  # Encrypted in the state, and masked on the screen.
  password:
    type: random:RandomPassword
    properties:
      length: 20

  # Waits for the pet, and runs again whenever its text changes.
  card:
    type: command:local:Command
    properties:
      interpreter: [sh, -c] # On Windows, Git brings one.
      create: echo "$TEXT" | tee card.txt
      delete: rm -f card.txt
      environment:
        TEXT: ${greeting}, ${pet.id}!

outputs:
  card: ${card.stdout}
  password: ${password.result}
