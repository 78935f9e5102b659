import java.io.FileReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;
import weka.clusterers.AbstractClusterer;
import weka.clusterers.Clusterer;
import weka.core.Instances;

/** TimeWeka FILE.arff REPEATS CLUSTERER [OPTION...] prints the CPU seconds of each fit. */
public class TimeWeka {
    private static final int WARM_UP_ROWS = 2000;
    private static final long WARM_UP_NANOSECONDS = 2_000_000_000L;

    public static void main(String[] arguments) throws Exception {
        Instances rows = new Instances(new FileReader(arguments[0]));
        Instances sample = new Instances(rows, 0, Math.min(WARM_UP_ROWS, rows.numInstances()));
        for (long spent = 0; spent < WARM_UP_NANOSECONDS; ) {
            spent += fit(sample, arguments);
        }
        for (int repeat = 0; repeat < Integer.parseInt(arguments[1]); repeat++) {
            System.out.println(fit(rows, arguments) / 1e9);
        }
    }

    // The thread's own time leaves out the compiler and the garbage collector, in Weka's favour.
    private static long fit(Instances rows, String[] arguments) throws Exception {
        String[] options = Arrays.copyOfRange(arguments, 3, arguments.length);
        Clusterer clusterer = AbstractClusterer.forName("weka.clusterers." + arguments[2], options);
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        long start = clock.getCurrentThreadCpuTime();
        clusterer.buildClusterer(rows);
        return clock.getCurrentThreadCpuTime() - start;
    }
}
