// Adopts a pet and writes it a greeting card. Run `plumb install`, then `plumb up`.

import { local } from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import { RandomPassword, RandomPet } from "@pulumi/random";

const greeting = new pulumi.Config().get("greeting") ?? "Hello";

const pet = new RandomPet("pet");
const secret = new RandomPassword("password", { length: 20 });
const written = new local.Command("card", {
  create: 'echo "$TEXT" | tee card.txt',
  delete: "rm -f card.txt",
  environment: { TEXT: pulumi.interpolate`${greeting}, ${pet.id}!` },
});

export const card = written.stdout;
export const password = secret.result;
