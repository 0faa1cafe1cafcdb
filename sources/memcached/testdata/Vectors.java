// Prints spymemcached.json: where the real client puts keys, and what it stores for values.
//
//   java -cp spymemcached-2.12.3.jar Vectors.java > spymemcached.json
//
// It opens no connection.
import java.lang.reflect.Proxy;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.*;
import java.util.stream.*;
import net.spy.memcached.*;
import net.spy.memcached.transcoders.SerializingTranscoder;

public class Vectors {
  public static void main(String[] args) throws Exception {
    List<String> keys = new ArrayList<>(List.of("a", "hot", "视频_7", "é", "😀😀", "polygenelubricants", "k".repeat(250)));
    IntStream.range(0, 300).forEach(i -> keys.add("cf_" + i * 7919));
    List<MemcachedNode> byAddress = new ArrayList<>(), byName = new ArrayList<>();
    for (int i = 1; i <= 5; i++) {
      byAddress.add(node(new InetSocketAddress("10.0.0." + i, 11210 + i)));
      byName.add(node(new InetSocketAddress(InetAddress.getByAddress("cache" + i, new byte[] {10, 0, 0, (byte) i}), 11211)));
    }
    System.out.printf("{\"keys\": [%s],%n", keys.stream().map(Vectors::quote).collect(Collectors.joining(", ")));
    System.out.printf("\"modulo\": %s,%n", place(keys, byAddress, new DefaultConnectionFactory()));
    System.out.printf("\"ketama\": %s,%n", place(keys, byAddress, new KetamaConnectionFactory()));
    System.out.printf("\"ketamaByName\": %s,%n", place(keys, byName, new KetamaConnectionFactory()));

    Map<String, Object> values = new LinkedHashMap<>();
    values.put("string", "视频:0.9,b:0.5");
    values.put("long string", IntStream.range(0, 3000).mapToObj(i -> "v" + i % 10 + ":0.5").collect(Collectors.joining(",")));
    values.put("bytes", new byte[] {1, 't', 'x'});
    values.put("long bytes", "ab".repeat(10000).getBytes());
    values.put("true", true);
    values.put("int", -7);
    values.put("zero", 0);
    values.put("long", 4294967296123L);
    values.put("double", 0.5);
    values.put("object", new ArrayList<>(List.of("a")));
    System.out.printf("\"items\": {%n%s}}%n", values.entrySet().stream().map(e -> {
      CachedData item = new SerializingTranscoder().encode(e.getValue());
      return String.format("%s: {\"flags\": %d, \"value\": \"%s\"}",
          quote(e.getKey()), item.getFlags(), Base64.getEncoder().encodeToString(item.getData()));
    }).collect(Collectors.joining(",\n")));
  }

  // A digit for each key: the position of its server.
  static String place(List<String> keys, List<MemcachedNode> nodes, ConnectionFactory factory) {
    NodeLocator locator = factory.createLocator(nodes);
    return quote(keys.stream().map(key -> "" + nodes.indexOf(locator.getPrimary(key))).collect(Collectors.joining()));
  }

  // A locator asks a node for nothing but its address.
  static MemcachedNode node(InetSocketAddress address) {
    return (MemcachedNode) Proxy.newProxyInstance(Vectors.class.getClassLoader(), new Class<?>[] {MemcachedNode.class},
        (self, method, args) -> switch (method.getName()) {
          case "equals" -> self == args[0];
          case "hashCode" -> address.hashCode();
          default -> address;
        });
  }

  static String quote(String text) {
    return text.chars().mapToObj(c -> c < 128 ? "" + (char) c : String.format("\\u%04x", c)).collect(Collectors.joining("", "\"", "\""));
  }
}
