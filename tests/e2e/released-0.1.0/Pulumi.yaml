name: app
runtime: yaml
config:
  token: { type: string, secret: true }
  round: { type: string }
resources:
  password:
    type: random:RandomPassword
    properties: { length: 12 }
  pet:
    type: random:RandomPet
    properties: { keepers: { round: "${round}" } }
  greeting:
    type: command:local:Command
    properties:
      create: test ! -e kill || kill -9 $PPID; echo "$PET"
      environment: { PET: "${pet.id}", TOKEN: "${token}" }
outputs:
  password: ${password.result}
  pet: ${pet.id}
