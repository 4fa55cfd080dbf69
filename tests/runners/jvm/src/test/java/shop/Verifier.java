package shop;

import java.util.Collections;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;

/** Has the JVM verify every class of the jars that it is given. */
public final class Verifier {
    private Verifier() {}

    public static void main(String[] jars) throws Exception {
        for (String path : jars) {
            try (JarFile jar = new JarFile(path)) {
                for (JarEntry entry : Collections.list(jar.entries())) {
                    if (entry.getName().matches("[^-]*\\.class")) {
                        String name = entry.getName().replace(".class", "").replace('/', '.');
                        Class.forName(name, false, Verifier.class.getClassLoader()).getDeclaredMethods();
                    }
                }
            }
        }
    }
}
