package harness;

import java.io.File;
import java.net.URISyntaxException;
import java.net.URL;
import java.security.CodeSource;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Finds the source file of each class that has one in the project. The search goes outwards from the class file. */
final class Sources {
    private static final File WORKING = new File(Settings.one("folder"));
    private static final File REPOSITORY = new File(Settings.one("repository"));
    private static final Map<String, List<File>> ROOTS_BY_LOCATION = new ConcurrentHashMap<>();
    private static final Map<String, List<File>> FOLDERS_BY_PACKAGE = new ConcurrentHashMap<>();
    private static final Map<String, File> BY_CLASS = new ConcurrentHashMap<>();

    private Sources() {}

    /** The source of a class that has been loaded, or null if it is not the project's. */
    static File of(String className) {
        return BY_CLASS.get(className);
    }

    /** The project's folders for this class's package, nearest first. None for nearly every class of a dependency. */
    static List<File> folders(String internalName, ProtectionDomain domain) throws URISyntaxException {
        CodeSource code = domain == null ? null : domain.getCodeSource();
        URL location = code == null ? null : code.getLocation();
        String folder = internalName.substring(0, internalName.lastIndexOf('/') + 1);
        List<File> folders = FOLDERS_BY_PACKAGE.get(location + " " + folder);
        if (folders == null) {
            folders = new ArrayList<>();
            for (File root : roots(location)) {
                // Kotlin's convention leaves the common part of the package out of the path.
                String rest = folder;
                while (root.getName().equals("kotlin") && !rest.isEmpty() && !new File(root, rest).isDirectory()) {
                    rest = rest.substring(rest.indexOf('/') + 1);
                }
                if (new File(root, rest).isDirectory()) {
                    folders.add(new File(root, rest));
                }
            }
            FOLDERS_BY_PACKAGE.put(location + " " + folder, folders);
        }
        return folders;
    }

    /** Looks for the class's source, and remembers it. Null if there is none. */
    static File find(ClassFile type, List<File> folders) {
        String outermost = type.name.substring(type.name.lastIndexOf('/') + 1).split("\\$", -1)[0];
        String name = type.sourceFile == null ? outermost + ".java" : type.sourceFile;
        for (File folder : folders) {
            File source = new File(folder, name);
            if (source.isFile()) {
                BY_CLASS.put(type.name.replace('/', '.'), source);
                return source;
            }
        }
        return null;
    }

    static String relative(String base, File source) {
        return new File(base).toPath().relativize(source.toPath()).toString();
    }

    private static List<File> roots(URL location) throws URISyntaxException {
        List<File> roots = ROOTS_BY_LOCATION.get(String.valueOf(location));
        if (roots == null) {
            roots = new ArrayList<>();
            for (File folder : searched(location)) {
                roots.add(folder);
                if (folder.equals(WORKING)) {
                    roots.addAll(subfolders(folder));
                }
                for (File set : subfolders(new File(folder, "src"))) {
                    roots.add(set);
                    roots.addAll(subfolders(set));
                }
                for (String usual : new String[] {"src", "test", "tests", "java", "javatests"}) {
                    roots.add(new File(folder, usual));
                }
            }
            ROOTS_BY_LOCATION.put(String.valueOf(location), roots);
        }
        return roots;
    }

    /** The folders above the class, then those above the command. None for a jar outside the repository. */
    private static Set<File> searched(URL location) throws URISyntaxException {
        Set<File> folders = new LinkedHashSet<>();
        if (location != null && !location.getProtocol().equals("file")) {
            return folders;
        }
        File code = location == null ? WORKING : new File(location.toURI().getPath()).toPath().normalize().toFile();
        if (isInRepository(code) || code.isDirectory()) {
            for (File start : new File[] {code, WORKING}) {
                for (File folder = start; isInRepository(folder); folder = folder.getParentFile()) {
                    folders.add(folder);
                }
            }
        }
        return folders;
    }

    private static boolean isInRepository(File file) {
        return file != null && file.toPath().startsWith(REPOSITORY.toPath());
    }

    private static List<File> subfolders(File folder) {
        File[] children = folder.listFiles();
        List<File> folders = new ArrayList<>();
        for (File child : children == null ? Collections.<File>emptyList() : Arrays.asList(children)) {
            if (child.isDirectory()) {
                folders.add(child);
            }
        }
        Collections.sort(folders);
        return folders;
    }
}
