import java.util.Random;
import java.util.TreeMap;
import java.util.stream.IntStream;

/** Compiles itself, then runs hot code with garbage, null checks that trap, deep recursion and threads. */
public class Mixed {
    record Node(Node left, Node right) {
        static Node of(int depth) {
            return depth == 0 ? new Node(null, null) : new Node(of(depth - 1), of(depth - 1));
        }

        int size() {
            return left == null ? 1 : 1 + left.size() + right.size();
        }
    }

    static int dive(int depth) {
        return dive(depth + 1) + 1;
    }

    public static void main(String[] arguments) {
        System.out.println("nodes " + IntStream.range(0, 100).parallel().map(round -> Node.of(15).size()).sum());

        var counts = new TreeMap<String, Integer>();
        var random = new Random(1);
        for (int i = 0; i < 300_000; i++) counts.merge(Integer.toString(random.nextInt(5000), 36), 1, Integer::sum);
        System.out.println("words " + counts.size() + " " + counts.firstEntry());

        int length = 0, caught = 0;
        for (int i = 0; i < 3_000_000; i++) {
            try {
                length += (i % 100_000 == 99_999 ? null : "text").length();
            } catch (NullPointerException expected) {
                caught++;
            }
        }
        System.out.println("length " + length + " nulls " + caught);

        try {
            dive(0);
        } catch (StackOverflowError expected) {
            System.out.println("overflow");
        }
    }
}
