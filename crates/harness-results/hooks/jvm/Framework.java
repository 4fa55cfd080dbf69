package harness;

import java.io.IOException;

/** A test framework: which of its methods the agent listens to, and what a call of each means. */
abstract class Framework {
    static final Framework[] ALL = {new JUnit3(), new JUnit4(), new JUnit5()};

    /**
     * The methods to listen to in a class, each as its name and the start of its descriptor. All return void and take
     * only objects. Null for a class of no interest.
     */
    abstract String[] methods(String internalName);

    /** Called as one of them is entered, with its first two arguments. True makes it return at once. */
    abstract boolean entered(String method, Object receiver, Object first, Object second)
            throws IOException, ReflectiveOperationException;

    /** Makes the class call {@link Hooks#entered}. */
    static void listen(ClassFile type, int framework) throws IOException {
        for (String wanted : ALL[framework].methods(type.name)) {
            for (Code method : type.methods) {
                if ((method.name + method.descriptor).startsWith(wanted) && method.descriptor.endsWith(")V")) {
                    int arguments = method.descriptor.split(";", -1).length - 1;
                    Bytes code = method.prologue().u1(Op.LDC_W).u2(type.addString(method.name));
                    code.u1(Op.SIPUSH).s2(framework);
                    for (int local = 0; local <= 2; local++) {
                        code.u1(local <= arguments ? Op.ALOAD_0 + local : Op.ACONST_NULL);
                    }
                    String object = "Ljava/lang/Object;";
                    method.call(code, "entered", "(Ljava/lang/String;I" + object + object + object + ")Z");
                    method.returnIfTrue();
                }
            }
        }
    }
}
