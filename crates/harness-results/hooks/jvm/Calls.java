package harness;

import java.util.Arrays;
import java.util.HashSet;
import java.util.Set;
import java.util.regex.Pattern;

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
    private static final Set<String> CLOCKS = words("currentTimeMillis nanoTime millis instant");
    private static final Set<String> UNSHARED = words("TimeUnit Executors ThreadLocalRandom");
    private static final Pattern FUTURES = Pattern.compile(".*(Future|Task)");
    private static final Pattern SOCKETS =
            Pattern.compile("java/net/(.*Socket|.*Connection|http/HttpClient)|java/nio/.*SocketChannel");
    private static final Pattern FILES =
            Pattern.compile("java/(io/(File.*|RandomAccessFile)|nio/(file/Files|.*FileChannel))");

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
            boolean awaitsResult = call.name.equals("get") && FUTURES.matcher(call.owner).matches();
            boolean waits = WAITS.contains(call.name) || LOCKS.contains(call.name) || awaitsResult;
            if (SPAWNS.contains(call.name)) {
                return "spawn";
            }
            return waits || call.descriptor.contains(WITH_UNIT) ? "wait" : "work";
        } else if (SOCKETS.matcher(call.owner).matches()) {
            return "network";
        } else if (FILES.matcher(call.owner).matches()) {
            return "file";
        }
        return "work";
    }

    static boolean readsClock(ClassFile.Member call) {
        if (call.owner.startsWith("java/time/")) {
            return call.name.equals("now") || call.owner.endsWith("/Clock") && CLOCKS.contains(call.name);
        }
        return call.owner.equals("java/lang/System") && CLOCKS.contains(call.name)
                || call.owner.equals("java/util/Date") && (call.name + call.descriptor).equals("<init>()V")
                || call.owner.equals("java/util/Calendar") && call.name.equals("getInstance");
    }

    /** Whether it checks a state, which may have passed by the time that its line begins. */
    static boolean asserts(ClassFile.Member call) {
        return call.name.startsWith("assert") || call.name.startsWith("verify") && call.owner.contains("mock");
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
                && !call.owner.endsWith("Exception")
                && !UNSHARED.contains(call.owner.substring(call.owner.lastIndexOf('/') + 1));
    }

    private static boolean isProcess(ClassFile.Member call) {
        return call.owner.startsWith("java/lang/Process");
    }

    private static Set<String> words(String list) {
        return new HashSet<>(Arrays.asList(list.split(" ")));
    }
}
