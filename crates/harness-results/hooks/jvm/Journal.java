package harness;

import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;

/** Writes the results that journal.rs reads. */
final class Journal {
    private static final int CAUSES = 4;
    private static final int HEADLINE_LIMIT = 1500;
    private static final int FRAME_LIMIT = 24;
    private static final int FRAMES_WITHOUT_SOURCE = 8;

    private static FileOutputStream file;

    private Journal() {}

    static synchronized void record(TestId id, String step, Throwable error) throws IOException {
        if (file == null) {
            file = new FileOutputStream(Settings.file("journal"), true);
        }
        Json line = id.object().with("step", step).with("at", System.currentTimeMillis() + 0.5);
        line.with("message", error == null ? null : describe(error));
        file.write((line + "\n").getBytes(StandardCharsets.UTF_8));
    }

    /** As the JVM prints it, without the runner's frames beneath the project's. */
    private static String describe(Throwable error) {
        StringBuilder text = new StringBuilder();
        Throwable cause = error;
        for (int depth = 0; cause != null && depth < CAUSES; depth++, cause = cause.getCause()) {
            String headline = cause.toString();
            text.append(depth == 0 ? "" : "\nCaused by: ");
            text.append(headline, 0, Math.min(headline.length(), HEADLINE_LIMIT));
            StackTraceElement[] frames = cause.getStackTrace();
            int end = frames.length;
            while (end > 0 && Sources.of(frames[end - 1].getClassName()) == null) {
                end--;
            }
            end = end == 0 ? Math.min(frames.length, FRAMES_WITHOUT_SOURCE) : end;
            for (int index = 0; index < end; index++) {
                if (index < FRAME_LIMIT || Sources.of(frames[index].getClassName()) != null) {
                    text.append("\n\tat ").append(frames[index]);
                }
            }
        }
        return text.toString();
    }
}
