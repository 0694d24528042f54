// The part of benchmarks/page.py that runs in the page. Times end once the browser has painted the frame.

(() => {
  const nextFrame = () => new Promise(requestAnimationFrame);
  const drawing = () => document.querySelector(".picture:not([data-settled])");

  /** A message posted during a frame is handled when that frame's style, layout and paint are done. */
  function painted() {
    const { port1, port2 } = new MessageChannel();
    port2.postMessage(null);
    return new Promise((resolve) => (port1.onmessage = resolve));
  }

  const settled = () =>
    new Promise((resolve) => {
      const observer = new MutationObserver(() => drawing() || resolve(observer.disconnect()));
      observer.observe(drawing(), { attributeFilter: ["data-settled"] });
    });

  window.timeSteps = async (steps) => {
    const slider = document.querySelector(".track input");
    const times = [];
    for (const step of steps) {
      await nextFrame();
      const start = performance.now();
      slider.value = step;
      slider.dispatchEvent(new Event("input"));
      await painted();
      // A graph that waits for its layout is painted by a later frame.
      if (drawing()) await settled().then(nextFrame).then(painted);
      times.push(performance.now() - start);
    }
    return times;
  };

  async function timeFrame() {
    const start = await nextFrame();
    await painted();
    return performance.now() - start;
  }

  window.timeBareFrames = async (count) => {
    const square = document.body.appendChild(document.createElement("div"));
    square.style.cssText = "width: 40px; height: 40px; background: teal";
    square.animate({ marginLeft: ["0", "400px"] }, { duration: 1000, iterations: Infinity });
    const times = [];
    while (times.length < count) times.push(await timeFrame());
    return times;
  };

  window.timeFrames = async () => {
    const forward = document.querySelector("[data-move=forward]");
    const animations = [];
    while (forward.ariaDisabled !== "true") {
      const times = [];
      animations.push(times);
      forward.click();
      // The first frame draws the step, which `timeSteps` measures.
      await nextFrame();
      while (drawing()) times.push(await timeFrame());
    }
    return animations;
  };
})();
