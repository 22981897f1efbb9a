// Takes an inline and a local program through their lives with the Node Automation API.
const assert = require("node:assert/strict");
const fs = require("node:fs");
const pulumi = require("@pulumi/pulumi");
const { LocalWorkspace, ConcurrentUpdateError, StackAlreadyExistsError, StackNotFoundError } = pulumi.automation;

async function program() {
    const password = new pulumi.Config().requireSecret("password");
    const web = new pulumi.CustomResource("lab:index:Thing", "web", { name: "web", value: password });
    return { id: web.id, password };
}

async function whileCreating(action) {
    const cloud = process.env.LAB_CLOUD;
    fs.writeFileSync(`${cloud}/faults/create-web`, "held");
    while (!fs.existsSync(`${cloud}/stuck`)) {
        await new Promise((resolve) => setTimeout(resolve, 20));
    }
    await action();
    fs.writeFileSync(`${cloud}/released`, "");
}

async function main() {
    const inline = { stackName: "dev", projectName: "inline", program };
    await assert.rejects(LocalWorkspace.selectStack(inline), StackNotFoundError);
    const stack = await LocalWorkspace.createStack(inline);
    await assert.rejects(LocalWorkspace.createStack(inline), StackAlreadyExistsError);
    await stack.setConfig("password", { value: "hunter2", secret: true });
    assert.deepEqual((await stack.preview()).changeSummary, { create: 2 });

    const events = [];
    const [, result] = await Promise.all([
        whileCreating(() => assert.rejects(stack.refresh(), ConcurrentUpdateError)),
        stack.up({ onEvent: (event) => events.push(event) }),
    ]);
    assert.deepEqual(result.outputs, {
        id: { value: "web", secret: false },
        password: { value: "hunter2", secret: true },
    });
    assert.deepEqual(events.find((event) => event.summaryEvent).summaryEvent.resourceChanges, { create: 2 });
    assert(!JSON.stringify(events).includes("hunter2"));
    assert.deepEqual((await stack.previewDestroy()).changeSummary, { delete: 2 });
    await stack.destroy();
    await stack.workspace.removeStack("dev");

    const local = await LocalWorkspace.createOrSelectStack({ stackName: "dev", workDir: "local" });
    assert.equal((await local.up()).summary.result, "succeeded");
    await local.preview({ expectNoChanges: true });
    await local.destroy({ remove: true });
    console.log("all went well");
}

main().catch((error) => {
    console.error(error);
    process.exit(1);
});
