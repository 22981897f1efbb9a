package infrastructure;

import com.pulumi.Pulumi;
{{import}}
public class App {
    public static void main(String[] args) {
        Pulumi.run(ctx -> {
            var name = ctx.config().get("name").orElse("world");
            ctx.export("greeting", "hello, " + name);
        });
    }
}
