package harness;

import java.io.File;
import java.net.URI;
import java.net.URL;
import java.security.CodeSource;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Finds the source file of each class that has one in the project, in the list that jvm/project.rs made.
 *
 * <p>Classes load inside tests, so this makes no system call, which the tracer would take for the test's own.
 */
final class Sources {
    private static final String WORKING = Settings.one("folder") + "/";
    private static final String REPOSITORY = Settings.one("repository") + "/";
    private static final Map<String, List<File>> BY_NAME = new HashMap<>();
    private static final Set<String> FOLDER_NAMES = new HashSet<>();
    private static final Map<String, File> BY_CLASS = new ConcurrentHashMap<>();

    static {
        for (String path : Settings.all("source")) {
            File source = new File(REPOSITORY + path);
            BY_NAME.putIfAbsent(source.getName(), new ArrayList<File>());
            BY_NAME.get(source.getName()).add(source);
            FOLDER_NAMES.add(source.getParentFile().getName());
        }
    }

    private Sources() {}

    /** The source of a class that has been loaded, or null if it is not the project's. */
    static File of(String className) {
        return BY_CLASS.get(className);
    }

    /** The folder or jar that a class comes from, or null if that shows it to be a dependency's. */
    static String origin(String internalName, ProtectionDomain domain) {
        CodeSource code = domain == null ? null : domain.getCodeSource();
        URL location = code == null ? null : code.getLocation();
        if (location != null && !location.getProtocol().equals("file")) {
            return null;
        }
        String path = location == null ? "" : location.getPath();
        if (path.contains("%")) {
            path = URI.create(path.replace(" ", "%20")).getPath();
        }
        String folder = new File(internalName).getParent();
        boolean hasFolder = folder == null || FOLDER_NAMES.contains(new File(folder).getName());
        return path.endsWith("/") || hasFolder && (path.isEmpty() || path.startsWith(REPOSITORY)) ? path : null;
    }

    /** Remembers the class's source: of those that fit, the nearest to its origin and then to the command. */
    static File find(ClassFile type, String origin) {
        String folder = "/" + type.name.substring(0, type.name.lastIndexOf('/') + 1);
        String outermost = type.name.substring(folder.length() - 1).split("\\$", -1)[0];
        String name = type.sourceFile == null ? outermost + ".java" : type.sourceFile;
        File best = null;
        for (File source : BY_NAME.getOrDefault(name, Collections.<File>emptyList())) {
            if (fits(source, folder) && (best == null || isNearer(source.getPath(), best.getPath(), origin))) {
                best = source;
            }
        }
        if (best != null) {
            BY_CLASS.put(type.name.replace('/', '.'), best);
        }
        return best;
    }

    private static boolean fits(File source, String packageFolder) {
        String folder = source.getParent() + "/";
        // Kotlin's convention leaves the common part of the package out of the path.
        int root = source.getName().endsWith(".kt") ? folder.lastIndexOf("/kotlin/") : -1;
        return folder.endsWith(packageFolder)
                || root >= 0 && packageFolder.endsWith(folder.substring(root + "/kotlin".length()));
    }

    private static boolean isNearer(String path, String other, String origin) {
        for (String from : new String[] {origin, WORKING}) {
            if (sharedFolders(path, from) != sharedFolders(other, from)) {
                return sharedFolders(path, from) > sharedFolders(other, from);
            }
        }
        return path.length() != other.length() ? path.length() < other.length() : path.compareTo(other) < 0;
    }

    private static int sharedFolders(String path, String other) {
        int count = 0;
        for (int at = 0; at < Math.min(path.length(), other.length()) && path.charAt(at) == other.charAt(at); at++) {
            count += path.charAt(at) == '/' ? 1 : 0;
        }
        return count;
    }

    static String relative(String base, File source) {
        return new File(base).toPath().relativize(source.toPath()).toString();
    }
}
