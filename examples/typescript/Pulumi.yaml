name: hello-typescript
description: The hello example in TypeScript, on the published SDKs.
runtime: nodejs
