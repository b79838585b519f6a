from . import job_size

job_size.run()
