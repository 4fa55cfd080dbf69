package harness;

import java.util.Arrays;
import java.util.HashSet;
import java.util.Set;

/** What a call into the JDK means to a race. A subclass of Thread is known by its methods' signatures. */
final class Calls {
    static final String WITH_UNIT = "JLjava/util/concurrent/TimeUnit;)";

    private static final Set<String> THREAD_WAITS = words("wait()V wait(J)V wait(JI)V join()V join(J)V join(JI)V");
    private static final Set<String> THREAD_SIGNALS = words("notify()V notifyAll()V interrupt()V");
    private static final Set<String> LOCKS = words("lock lockInterruptibly tryLock acquire acquireUninterruptibly");
    private static final Set<String> WAITS =
            words("await awaitNanos awaitUninterruptibly awaitTermination take takeFirst takeLast join park parkNanos"
                    + " invokeAll invokeAny exchange arriveAndAwaitAdvance");
    private static final Set<String> SPAWNS =
            words("execute submit schedule scheduleAtFixedRate scheduleWithFixedDelay runAsync supplyAsync fork");

    private Calls() {}

    /** As ActivityKind names it. */
    static String kind(ClassFile.Member call) {
        String signature = call.name + call.descriptor;
        if (call.name.equals("sleep") && (call.descriptor.startsWith("(J") || call.owner.equals("java/lang/Thread"))) {
            return "sleep";
        } else if (THREAD_WAITS.contains(signature) || isProcess(call) && call.name.equals("waitFor")) {
            return "wait";
        } else if (signature.equals("start()V") || isProcess(call) && call.name.equals("start")) {
            return "spawn";
        } else if (readsClock(call)) {
            return "clock";
        } else if (isConcurrent(call)) {
            boolean awaitsResult = call.name.equals("get") && call.owner.matches(".*(Future|Task)");
            boolean waits = WAITS.contains(call.name) || LOCKS.contains(call.name) || awaitsResult;
            if (SPAWNS.contains(call.name)) {
                return "spawn";
            }
            return waits || call.descriptor.contains(WITH_UNIT) ? "wait" : "work";
        } else if (call.owner.matches("java/net/(.*Socket|.*Connection|http/HttpClient)|java/nio/.*SocketChannel")) {
            return "network";
        } else if (call.owner.matches("java/(io/(File.*|RandomAccessFile)|nio/(file/Files|.*FileChannel))")) {
            return "file";
        }
        return "work";
    }

    static boolean readsClock(ClassFile.Member call) {
        if (call.owner.startsWith("java/time/")) {
            return call.name.equals("now") || call.owner.endsWith("/Clock") && call.name.matches("millis|instant");
        }
        return call.owner.equals("java/lang/System") && call.name.matches("currentTimeMillis|nanoTime")
                || call.owner.equals("java/util/Date") && (call.name + call.descriptor).equals("<init>()V")
                || call.owner.equals("java/util/Calendar") && call.name.equals("getInstance");
    }

    /** Whether another thread may get there first, so that the point is before the call. */
    static boolean takesLock(ClassFile.Member call) {
        return isConcurrent(call) && LOCKS.contains(call.name);
    }

    /** Whether another thread may act on the call, or undo what it saw, so that the point is after it. */
    static boolean handsOver(ClassFile.Member call) {
        String signature = call.name + call.descriptor;
        return isConcurrent(call) && !takesLock(call)
                || signature.equals("start()V")
                || THREAD_SIGNALS.contains(signature)
                || THREAD_WAITS.contains(signature);
    }

    private static boolean isConcurrent(ClassFile.Member call) {
        return (call.owner.startsWith("java/util/concurrent/") || call.owner.equals("java/util/Timer"))
                && !call.name.equals("<init>")
                && !call.owner.matches(".*/(TimeUnit|Executors|ThreadLocalRandom|.*Exception)");
    }

    private static boolean isProcess(ClassFile.Member call) {
        return call.owner.startsWith("java/lang/Process");
    }

    private static Set<String> words(String list) {
        return new HashSet<>(Arrays.asList(list.split(" ")));
    }
}
