// Fills native buffers and maps on several threads, while the JVM compiles, collects and takes
// its own SIGSEGVs for null checks.
import java.nio.ByteBuffer;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.zip.CRC32;

public class Buffers {
    static long round(int seed) {
        TreeMap<Integer, String> names = new TreeMap<>();
        ByteBuffer buffer = ByteBuffer.allocateDirect(1 << 18);
        for (int i = 0; i < 20000; i++) {
            names.put(i * 7919 % 10007, "user" + i * seed);
            try {
                buffer.putInt(names.get(i % 10007).hashCode());
            } catch (NullPointerException absent) {
                buffer.putInt(i);
            }
        }
        CRC32 sum = new CRC32();
        sum.update(buffer.flip());
        return sum.getValue();
    }

    public static void main(String[] arguments) {
        System.out.println(IntStream.range(0, 60).parallel().mapToLong(Buffers::round).sum());
    }
}
