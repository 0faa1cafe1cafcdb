// Prints xmemcached.json: where the real client puts keys.
//
//   java -cp xmemcached-2.4.8.jar:slf4j-api-1.7.36.jar XVectors.java > xmemcached.json
//
// The client names a server by its connection, so this listens on loopback addresses that only Linux has.
// A hosts file of its own takes the place of DNS.
import java.net.*;
import java.nio.file.*;
import java.util.*;
import java.util.stream.*;
import net.rubyeye.xmemcached.*;
import net.rubyeye.xmemcached.impl.KetamaMemcachedSessionLocator;
import net.rubyeye.xmemcached.utils.AddrUtil;

public class XVectors {
  static final int PORT = 21211;

  public static void main(String[] args) throws Exception {
    Path hosts = Files.createTempFile("hosts", "");
    hosts.toFile().deleteOnExit();
    Files.write(hosts, IntStream.rangeClosed(1, 5).mapToObj(i -> "127.0.1." + i + " cache" + i).toList());
    System.setProperty("jdk.net.hosts.file", hosts.toString());
    List<ServerSocket> listeners = new ArrayList<>();
    for (int i = 1; i <= 5; i++) {
      listeners.add(new ServerSocket(PORT, 50, InetAddress.getByName("127.0.1." + i)));
      listeners.add(new ServerSocket(PORT, 50, InetAddress.getByName("127.0.2." + i)));
    }

    List<String> keys = new ArrayList<>(List.of("a", "hot", "视频_7", "é", "😀😀", "polygenelubricants", "k".repeat(250)));
    IntStream.range(0, 300).forEach(i -> keys.add("cf_" + i * 7919));
    System.out.printf("{\"keys\": [%s],%n", keys.stream().map(XVectors::quote).collect(Collectors.joining(", ")));
    System.out.printf("\"modulo\": %s,%n", place(keys, "127.0.2.", false));
    System.out.printf("\"moduloByName\": %s,%n", place(keys, "cache", false));
    System.out.printf("\"ketama\": %s,%n", place(keys, "127.0.2.", true));
    System.out.printf("\"ketamaByName\": %s,%n", place(keys, "cache", true));
    System.out.printf("\"ketamaByNamedAddress\": %s}%n", place(keys, "127.0.1.", true));
    for (ServerSocket listener : listeners) {
      listener.close();
    }
  }

  // A digit for each key: the position of its server, among PREFIX1 to PREFIX5.
  static String place(List<String> keys, String prefix, boolean ketama) throws Exception {
    List<InetSocketAddress> servers = AddrUtil.getAddresses(
        IntStream.rangeClosed(1, 5).mapToObj(i -> prefix + i + ":" + PORT).collect(Collectors.joining(" ")));
    XMemcachedClientBuilder builder = new XMemcachedClientBuilder(servers);
    if (ketama) {
      builder.setSessionLocator(new KetamaMemcachedSessionLocator());
    }
    MemcachedClient client = builder.build();
    while (client.getAvailableServers().size() < servers.size()) {
      Thread.sleep(10);
    }
    String places = keys.stream()
        .map(key -> "" + servers.indexOf(builder.getSessionLocator().getSessionByKey(key).getRemoteSocketAddress()))
        .collect(Collectors.joining());
    client.shutdown();
    return quote(places);
  }

  static String quote(String text) {
    return text.chars().mapToObj(c -> c < 128 ? "" + (char) c : String.format("\\u%04x", c)).collect(Collectors.joining("", "\"", "\""));
  }
}
