package harness;

import java.io.File;
import java.io.IOException;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import java.util.Collections;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;

/** Edits classes as they load, so that JUnit reports its tests and the project's code its points. See jvm.rs. */
public final class Agent implements ClassFileTransformer {
    /** The variable that names the attempt's folder. Without it the agent does nothing. */
    static final String FOLDER = "HARNESS_HOOKS";

    private Agent() {}

    /** Called by the JVM, once for each harness around the command. The innermost one's folder is in force. */
    public static void premain(String unused, Instrumentation instrumentation) {
        try {
            String folder = System.getenv(FOLDER);
            if (folder == null || folder.isEmpty() || Reflect.instrumentation != null) {
                return;
            }
            Reflect.instrumentation = instrumentation;
            Settings.load(new File(folder));
            loadOwnClasses();
            // As a retransformer it comes after coverage agents, which know a class by a checksum of its bytes.
            instrumentation.addTransformer(new Agent(), true);
            if (Settings.has("activities")) {
                Activities.start();
            }
            if (Study.isSet()) {
                Study.start();
                instrumentation.retransformClasses(Thread.class);
            }
        } catch (Exception | LinkageError fault) {
            log(fault);
        }
    }

    /** Now, since later a test would pay for it, or the transformer would need a class while that is being loaded. */
    private static void loadOwnClasses() throws IOException, ClassNotFoundException {
        try (JarFile jar = new JarFile(Settings.file("harness-agent.jar"))) {
            for (JarEntry entry : Collections.list(jar.entries())) {
                if (entry.getName().endsWith(".class")) {
                    Class.forName(entry.getName().replace(".class", "").replace('/', '.'));
                }
            }
        }
    }

    static void log(Throwable fault) {
        if (Settings.has("log")) {
            fault.printStackTrace();
        }
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
        try {
            if (name == null) {
                return null;
            }
            return loader == null ? editJdk(name, bytes) : edit(loader, name, domain, bytes);
        } catch (Exception | LinkageError fault) {
            log(fault);
            return null;
        }
    }

    private static byte[] editJdk(String name, byte[] bytes) throws IOException {
        if (!name.equals("java/lang/ProcessBuilder") && !(name.equals("java/lang/Thread") && Study.isSet())) {
            return null;
        }
        ClassFile type = new ClassFile(bytes);
        for (Code method : type.methods) {
            if (method.name.equals("run")) {
                method.call(method.prologue(), "born", "()V");
            } else if (method.name.equals("start") && method.descriptor.equals("()Ljava/lang/Process;")) {
                method.call(method.prologue().u1(Op.ALOAD_0), "starting", "(Ljava/lang/ProcessBuilder;)V");
            }
        }
        return type.write();
    }

    private static byte[] edit(ClassLoader loader, String name, ProtectionDomain domain, byte[] bytes)
            throws IOException {
        ClassFile type = null;
        for (int framework = 0; framework < Framework.ALL.length; framework++) {
            if (Framework.ALL[framework].methods(name) != null) {
                type = new ClassFile(bytes);
                Framework.listen(type, framework);
            }
        }
        if (name.equals("org/gradle/launcher/GradleMain")) {
            type = editGradle(new ClassFile(bytes));
        } else if (type == null) {
            type = editProject(Sources.origin(name, domain), bytes);
        }
        byte[] edited = type == null ? null : type.write();
        return edited != null && seesHooks(loader) ? edited : null;
    }

    private static ClassFile editGradle(ClassFile type) throws IOException {
        for (Code method : type.methods) {
            if (method.name.equals("main")) {
                method.call(method.prologue().u1(Op.ALOAD_0), "gradle", "([Ljava/lang/String;)[Ljava/lang/String;");
                method.prologue().u1(Op.ASTORE_0);
            }
        }
        return type;
    }

    private static ClassFile editProject(String origin, byte[] bytes) throws IOException {
        if (origin == null) {
            return null;
        }
        ClassFile type = new ClassFile(bytes);
        File source = Sources.find(type, origin);
        if (source != null && Study.isSet()) {
            String file = Study.name(source);
            for (Code method : type.methods) {
                new Sites(method, file).add();
            }
        }
        return type;
    }

    /** Some loaders, such as OSGi's, hide the boot class path. */
    private static boolean seesHooks(ClassLoader loader) {
        try {
            return Class.forName(Hooks.class.getName(), false, loader) == Hooks.class;
        } catch (ClassNotFoundException hidden) {
            return false;
        }
    }
}
