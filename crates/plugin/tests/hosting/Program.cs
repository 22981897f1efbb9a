// Speaks just enough of the protocol for a run without resources, and ends as Pulumi's SDK does after an error.
using System.Net;
using System.Text;

string Variable(string name) => Environment.GetEnvironmentVariable($"PULUMI_{name}") ?? throw new Exception(name);

byte[] Text(int field, string text) => [(byte)(field << 3 | 2), (byte)text.Length, .. Encoding.ASCII.GetBytes(text)];

async Task Call(string server, string method, byte[] message)
{
    using var client = new HttpClient(new SocketsHttpHandler { UseProxy = false });
    var request = new HttpRequestMessage(HttpMethod.Post, $"http://{Variable(server)}/pulumirpc.{method}")
    {
        Version = HttpVersion.Version20,
        VersionPolicy = HttpVersionPolicy.RequestVersionExact,
        Content = new ByteArrayContent([0, 0, 0, 0, (byte)message.Length, .. message]),
    };
    request.Content.Headers.ContentType = new("application/grpc");
    await client.SendAsync(request);
}

var (project, stack) = (Variable("PROJECT"), Variable("STACK"));
await Call("MONITOR", "ResourceMonitor/RegisterResource", [.. Text(1, "pulumi:pulumi:Stack"), .. Text(2, $"{project}-{stack}")]);
if (Variable("CONFIG").Contains("app:fail"))
{
    await Call("ENGINE", "Engine/Log", [8, 3, .. Text(2, "no good")]);
    return 32;
}
Console.WriteLine($"{Variable("QUERY_MODE")} {Variable("CONFIG")}");
await Call("MONITOR", "ResourceMonitor/RegisterResourceOutputs", Text(1, $"urn:pulumi:{stack}::{project}::pulumi:pulumi:Stack::{project}-{stack}"));
return 0;
