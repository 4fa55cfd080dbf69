package shop;

import java.io.FileOutputStream;
import java.io.IOException;

/** Shows where a test's own steps fall among the marks. */
final class Trace {
    private Trace() {}

    static void write(String word) throws IOException {
        try (FileOutputStream file = new FileOutputStream(System.getenv("TRACE"), true)) {
            file.write((word + "\n").getBytes("UTF-8"));
        }
    }
}
