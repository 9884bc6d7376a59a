import java.net.URI;
import java.net.http.*;

/** Posts a body twice with Java's default client, which offers HTTP/2 on each new connection. */
class Post {
    public static void main(String[] arguments) throws Exception {
        var client = HttpClient.newHttpClient();
        var request = HttpRequest.newBuilder(URI.create(arguments[0])).POST(HttpRequest.BodyPublishers.ofString(arguments[1]));
        for (boolean waits : new boolean[] {false, true}) {
            System.out.println(client.send(request.expectContinue(waits).build(), HttpResponse.BodyHandlers.ofString()).body());
        }
    }
}
