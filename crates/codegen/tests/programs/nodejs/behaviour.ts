// Uses the SDK of awkward.json, under Pulumi's mocks.
import * as pulumi from "@pulumi/pulumi";
import * as awkward from "./awkward";
import { Server, Size, getImage, getImageOutput } from "./awkward/net";

const seen: Record<string, unknown> = {};

function refusal(declare: () => unknown): string {
    try {
        declare();
        return "accepted";
    } catch (error) {
        return (error as Error).message;
    }
}

async function program() {
    await pulumi.runtime.setMocks({
        newResource: ({ name, inputs }) => {
            seen[name] = inputs;
            return { id: `${name}-id`, state: { ...inputs, ipAddress: "10.0.0.1" } };
        },
        call: ({ token, inputs }) => (token.endsWith("count") ? { result: 7 } : { imageId: inputs.osName }),
    });
    const rule: awkward.types.input.net.RuleArgs = { fromPort: 1, otherwise: { fromPort: 2 } };
    const first = new Server("first", { name: "a", size: Size.T2Micro, port: "http" });
    const second = new awkward.net.Server("second", { name: first.ipAddress, rules: [rule], health: {}, password: "hunter2" });
    const result = new awkward.Result("result", { class: "c", "foo-bar": "f", choice: { level: awkward.types.enums.Level.Low } });

    // @ts-expect-error
    seen.misspelt = refusal(() => new Server("wrong", { name: "a", pasword: "x" }));
    // @ts-expect-error
    seen.missing = refusal(() => new Server("wrong", { port: 1 }));
    // @ts-expect-error
    seen.misspeltInCall = refusal(() => getImage({ osname: "a" }));
    seen.image = (await getImage({ osName: "debian" })).imageId;
    seen.count = await awkward.count();
    seen.isInstance = [Server.isInstance(first), Server.isInstance(result)];
    const nested = second.rules.apply((rules) => rules?.[0].otherwise?.fromPort);
    const later = getImageOutput({ osName: first.name }).imageId;
    pulumi.output([nested, later, Server.get("found", "i-1").ipAddress, result["foo-bar"]]).apply((read) => {
        console.log(JSON.stringify({ ...seen, read }));
    });
}

program();
