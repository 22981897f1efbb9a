"""Adopts a pet and writes it a greeting card. Run `plumb install`, then `plumb up`."""

import pulumi
from pulumi_command import local
from pulumi_random import RandomPassword, RandomPet

greeting = pulumi.Config().get("greeting", "Hello")

pet = RandomPet("pet")
password = RandomPassword("password", length=20)
card = local.Command(
    "card",
    create='echo "$TEXT" | tee card.txt',
    delete="rm -f card.txt",
    environment={"TEXT": pet.id.apply(lambda name: f"{greeting}, {name}!")},
)

pulumi.export("card", card.stdout)
pulumi.export("password", password.result)
