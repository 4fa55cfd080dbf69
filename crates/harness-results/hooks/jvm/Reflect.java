package harness;

import java.lang.instrument.Instrumentation;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;

/** Reaches JUnit, which the agent is not compiled against, and the parts of the JDK that came after Java 8. */
final class Reflect {
    static Instrumentation instrumentation;

    private Reflect() {}

    /** Calls the method that has this name and accepts these arguments, whatever its access. */
    static Object call(Object receiver, String name, Object... arguments) throws ReflectiveOperationException {
        Class<?> type = receiver.getClass();
        Method method = find(type.getMethods(), name, arguments);
        for (; method == null && type != null; type = type.getSuperclass()) {
            method = find(type.getDeclaredMethods(), name, arguments);
        }
        if (method == null) {
            throw new NoSuchMethodException(name);
        }
        method.setAccessible(true);
        return method.invoke(receiver, arguments);
    }

    private static Method find(Method[] methods, String name, Object[] arguments) {
        for (Method method : methods) {
            boolean fits = method.getName().equals(name) && method.getParameterCount() == arguments.length;
            for (int index = 0; fits && index < arguments.length; index++) {
                fits = method.getParameterTypes()[index].isInstance(arguments[index]);
            }
            if (fits) {
                return method;
            }
        }
        return null;
    }

    static Field field(Class<?> type, String name) throws ReflectiveOperationException {
        Field field = type.getDeclaredField(name);
        field.setAccessible(true);
        return field;
    }

    /** Opens a package of the JDK to the agent. The tests are in another module, and gain nothing. */
    static void openPackage(String name) throws ReflectiveOperationException {
        open(Object.class, Collections.singleton(name));
    }

    /** Opens all of a class's module to the agent, for a JUnit on the module path. */
    static void openModuleOf(Class<?> member) throws ReflectiveOperationException {
        Object module = moduleOf(member);
        if (module != null && (Boolean) call(module, "isNamed")) {
            open(member, (Set<?>) call(module, "getPackages"));
        }
    }

    private static void open(Class<?> member, Set<?> packages) throws ReflectiveOperationException {
        Object module = moduleOf(member);
        if (module == null) {
            return;
        }
        Map<Object, Object> opens = new HashMap<>();
        for (Object name : packages) {
            opens.put(name, Collections.singleton(moduleOf(Reflect.class)));
        }
        Set<?> noSet = Collections.emptySet();
        Map<?, ?> noMap = Collections.emptyMap();
        Object[] arguments = {module, noSet, noMap, opens, noSet, noMap};
        find(Instrumentation.class.getMethods(), "redefineModule", arguments).invoke(instrumentation, arguments);
    }

    /** Null on Java 8. */
    private static Object moduleOf(Class<?> type) throws ReflectiveOperationException {
        Method getModule = find(Class.class.getMethods(), "getModule", new Object[0]);
        return getModule == null ? null : getModule.invoke(type);
    }
}
