package harness;

import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;

/**
 * Writes the lines that the tracer watches for, each with one pwrite by the calling thread.
 *
 * <p>A FileChannel would do, but an interrupt closes it, and makes the interrupter wait for a thread that is held in
 * the write. So this calls what FileChannel calls, where the JDK has it.
 */
final class Marks {
    private static final long OFFSET = 0x4841524BL;

    private static FileOutputStream file;
    private static Method write;
    private static Object dispatcher;

    private Marks() {}

    static synchronized void open() throws IOException {
        if (file != null) {
            return;
        }
        file = new FileOutputStream(Settings.file("marks"), true);
        try {
            Reflect.openPackage("sun.nio.ch");
            dispatcher = Reflect.field(file.getChannel().getClass(), "nd").get(file.getChannel());
            Class<?>[] types = {
                FileDescriptor.class, ByteBuffer.class, long.class, Class.forName("sun.nio.ch.NativeDispatcher")
            };
            Method method = Class.forName("sun.nio.ch.IOUtil").getDeclaredMethod("write", types);
            method.setAccessible(true);
            write = method;
        } catch (ReflectiveOperationException | RuntimeException otherJdk) {
            write = null;
        }
    }

    static void write(char letter, String array) throws IOException, ReflectiveOperationException {
        ByteBuffer line = ByteBuffer.wrap((letter + array + "\n").getBytes(StandardCharsets.UTF_8));
        if (write != null) {
            write.invoke(null, file.getFD(), line, OFFSET, dispatcher);
            return;
        }
        boolean interrupted = Thread.interrupted();
        try (FileChannel channel = new FileOutputStream(Settings.file("marks"), true).getChannel()) {
            channel.write(line, OFFSET);
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }
}
